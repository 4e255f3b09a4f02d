import { execFileSync } from "node:child_process";
import { createServer } from "node:http";
import greeting from "greeting";

function query(sql) {
  return execFileSync("psql", ["--host=localhost", "-Atc", sql, "postgres"], { encoding: "utf8" }).trim();
}

const server = createServer((request, response) => {
  if (request.url === "/numbers") {
    query("insert into numbers values (0)");
  } else if (request.url === "/quit") {
    server.close();
  }
  response.end(`${greeting}: ${query("select count(*) from numbers")} numbers\n`);
});
// Vite listens on this name and port too.
server.listen(5173, "localhost");
