"""A real `clkiln serve` process on loopback, and its administrator."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

from click.testing import CliRunner

from clkiln.cli.commands.serve import command
from clkiln.service.database import open_database


class Server:
    def __init__(self, folder, *options):
        self.folder, self.database, self.options = folder, folder / "licences.db", options
        self.port = 0

    def admin(self, *arguments):
        words = ["--db", self.database, *arguments]
        result = CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def issue(self, *bundles, seconds=3600):
        with open_database(self.database) as database:
            return database.issue(bundles, int(time.time()) + seconds, "")[1]

    def start(self):
        options = ["--port", self.port, "--log", "requests.log", *self.options]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "clkiln", "serve", *map(str, options)],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.url = self.process.stdout.readline().removeprefix("serving at ").strip()
        self.port = int(self.url.rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self.process.communicate()

    @contextmanager
    def running(self):
        self.start()
        try:
            yield self
        finally:
            self.kill()

    def requests(self, token, count):
        """The log's entries for a token. Each is written just after its answer is sent."""
        for _ in range(100):
            lines = (self.folder / "requests.log").read_text().splitlines()
            found = [entry for entry in map(json.loads, lines) if str(entry["token"]) in token]
            if len(found) >= count:
                break
            time.sleep(0.05)
        return found
