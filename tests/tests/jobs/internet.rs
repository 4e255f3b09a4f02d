//! The remote hosts: a name server and a web server, in the test's own network namespace.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener, UdpSocket},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    thread,
};

use acpack_tests::{
    Run,
    mock::{
        Request,
        server::{self, Answer, Server},
    },
    tls,
};

/// The address of every remote host. It comes from a range that is reserved for documentation.
pub const ADDRESS: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 10);
/// The only key that `api.test` accepts.
pub const API_KEY: &str = "sk-real-7d1e5b3a9c2f6048";

const CERTIFIED: [&str; 6] = [
    "api.test",
    "git.test",
    "go.test",
    "maven.test",
    "npm.test",
    "pypi.test",
];

pub struct Internet {
    /// The certificate, as PEM, of the authority that vouches for the hosts.
    pub authority: String,
    https: Server,
}

impl Internet {
    /// Starts the servers. The file `HOST/PATH` beneath `sites` is served as that URL.
    pub fn start(sites: PathBuf) -> Self {
        Command::new("ip")
            .args(["address", "add", &ADDRESS.to_string(), "dev", "lo"])
            .run()
            .ok();
        start_name_server();

        let (tls, authority) = tls::certified(&CERTIFIED);
        let handler = Arc::new(move |request: &Request| answer(&sites, request));
        let bind = |port| TcpListener::bind((ADDRESS, port)).unwrap();
        Server::start_on(bind(80), None, handler.clone());
        let https = Server::start_on(bind(443), Some(Arc::new(tls)), handler);
        Self {
            authority: authority.pem(),
            https,
        }
    }

    /// How often the file of this name has been downloaded over HTTPS.
    pub fn downloads(&self, name: &str) -> usize {
        let requests = self.https.requests();
        requests
            .iter()
            .filter(|request| request.method == "GET" && Path::new(&request.path).ends_with(name))
            .count()
    }
}

fn answer(sites: &Path, request: &Request) -> Answer {
    let host = request.headers["host"].trim_end_matches(":443");
    let authorization = request.headers.get("authorization");
    if host == "api.test" && authorization != Some(&format!("Bearer {API_KEY}")) {
        return server::status(401, "");
    }
    let path = request.path.split('?').next().unwrap();
    let mut file = sites.join(format!("{host}{path}"));
    let mut headers = "";
    if file.is_dir() {
        file.push("index.html");
        headers = "content-type: text/html\r\n";
    }
    match fs::read(file) {
        Ok(body) => Answer::Bytes(server::response(200, headers, &body)),
        Err(_) => server::status(404, ""),
    }
}

/// Names come from DNS, as a user's do. The sandbox could read them from `/etc/hosts` itself.
fn start_name_server() {
    let socket = UdpSocket::bind((ADDRESS, 53)).unwrap();
    thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut query) {
            socket.send_to(&resolve(&query[..length]), client).unwrap();
        }
    });
}

/// The reply to a DNS query. Each name beneath `test` has [`ADDRESS`], and no other name exists.
fn resolve(query: &[u8]) -> Vec<u8> {
    const HEADER: usize = 12;
    const TYPE_A_CLASS_IN: [u8; 4] = [0, 1, 0, 1];
    const NO_SUCH_NAME: u8 = 3;

    let name_length = query[HEADER..].iter().position(|&byte| byte == 0).unwrap() + 1;
    let question = &query[HEADER..HEADER + name_length + TYPE_A_CLASS_IN.len()];
    let exists = question[..name_length].ends_with(b"\x04test\0");
    let has_answer = exists && question.ends_with(&TYPE_A_CLASS_IN);
    let code = if exists { 0 } else { NO_SUCH_NAME };

    // The query's id, the flags of a recursive reply, and the number of records in each section.
    let mut reply = query[..2].to_vec();
    reply.extend([0x81, 0x80 | code]);
    reply.extend([0, 1, 0, u8::from(has_answer), 0, 0, 0, 0]);
    reply.extend(question);
    if has_answer {
        // A record begins as its question does. A minute to live and the data's length follow.
        reply.extend(question);
        reply.extend([0, 0, 0, 60, 0, 4]);
        reply.extend(ADDRESS.octets());
    }
    reply
}
