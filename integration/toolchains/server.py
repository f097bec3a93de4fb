"""A private registry and git host: serves the working folder to those who show the token."""

import base64
import http.server
import os
import subprocess
import sys

PORT, TOKEN = int(sys.argv[1]), sys.argv[2]
ACCEPTED = ["Bearer " + TOKEN, "Basic " + base64.b64encode(f"user:{TOKEN}".encode()).decode()]


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] not in ACCEPTED:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="private"')
            self.end_headers()
        elif ".git/" in self.path:
            self.serve_git()
        else:
            super().do_GET()

    do_POST = do_GET

    def serve_git(self):
        path, _, query = self.path.partition("?")
        request = {
            "GIT_PROJECT_ROOT": os.getcwd(),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "user",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = subprocess.check_output(["git", "http-backend"], input=body, env=os.environ | request)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

    def log_message(self, *_):
        pass


http.server.ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
