//! Servers on loopback that run outside the guard for as long as a test needs them.

use crate::support::{Home, wait_until};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

pub struct Server {
    pub port: u16,
    child: Child,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Server {
    /// `text` execs a server that listens on `$PORT`.
    pub fn start(home: &Home, text: &str) -> Self {
        let port = free_port();
        let mut command = home.command("bash");
        let child = command.args(["-c", text]).env("PORT", port.to_string()).stdout(Stdio::null()).spawn().unwrap();
        wait_until("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { port, child }
    }

    /// Serves `~/served` with its git repositories, to those who show `token` as a bearer or as a password.
    pub fn http(home: &Home, token: &str) -> Self {
        home.write("server.py", include_str!("server.py"));
        Self::start(home, &format!("cd ~/served && exec python3 ~/server.py $PORT {token}"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
