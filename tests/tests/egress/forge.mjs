// A git host and an npm registry over TLS. It takes only the token in the file `token`.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { buffer } from "node:stream/consumers";

const [address, folder] = process.argv.slice(2);
const read = (name) => readFileSync(`${folder}/${name}`, "utf8");

async function serveGit(request, response) {
  const [path, query = ""] = request.url.split("?");
  const env = {
    PATH: process.env.PATH,
    GIT_PROJECT_ROOT: folder,
    GIT_HTTP_EXPORT_ALL: "1",
    REMOTE_USER: "ada",
    REQUEST_METHOD: request.method,
    CONTENT_TYPE: request.headers["content-type"] ?? "",
    PATH_INFO: path,
    QUERY_STRING: query,
  };
  const { stdout } = spawnSync("git", ["http-backend"], { env, input: await buffer(request) });
  const end = stdout.indexOf("\r\n\r\n");
  for (const line of String(stdout.subarray(0, end)).split("\r\n")) {
    response.setHeader(...line.split(": "));
  }
  response.end(stdout.subarray(end + 4));
}

const pem = read("forge.pem");
const server = createServer({ key: pem, cert: pem }, (request, response) => {
  const token = read("token");
  const accepted = [`Bearer ${token}`, `Basic ${btoa(`x-access-token:${token}`)}`];
  if (!accepted.includes(request.headers.authorization)) {
    response.writeHead(401, { "www-authenticate": "Basic" }).end();
  } else if (request.url === "/-/whoami") {
    response.end(JSON.stringify({ username: "ada" }));
  } else {
    serveGit(request, response);
  }
});
server.listen(9443, address, () => console.log("ready"));
