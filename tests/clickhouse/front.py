"""Puts ClickHouse's engine, as chDB, behind the little of its HTTP interface that a query with bound values needs."""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from chdb import session


def literal(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


class Front(BaseHTTPRequestHandler):
    def do_POST(self):
        settings = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        sql = self.rfile.read(int(self.headers["Content-Length"])).decode()
        form = settings.pop("default_format", "TabSeparated")
        try:
            with session.Session() as engine:
                if settings:
                    engine.query("SET " + ", ".join(f"{name} = {literal(value)}" for name, value in settings.items()))
                status, body = 200, engine.query(sql, form).bytes()
        except RuntimeError as error:
            status, body = 500, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", int(sys.argv[1])), Front).serve_forever()
