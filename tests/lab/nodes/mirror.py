"""Serves each file from the first directory that has it.

usage: mirror.py ADDRESS PORT DIRECTORY...
"""

import os
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

ADDRESS, PORT, *DIRECTORIES = sys.argv[1:]


class Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path: str) -> str:
        for directory in DIRECTORIES:
            self.directory = directory
            if os.path.isfile(file := super().translate_path(path)):
                break
        return file


ThreadingHTTPServer((ADDRESS, int(PORT)), Handler).serve_forever()
