const headers = { Authorization: `Bearer ${process.env.API_KEY}` };
const response = await fetch("https://api.test/greeting", { headers });
console.log(await response.text());
