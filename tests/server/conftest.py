import pytest
from server.serving import Client, Server


@pytest.fixture
def serve():
    """serve(judge, **options) starts a server in this process."""
    started = []

    def start(*arguments, **options):
        started.append(Server(*arguments, **options))
        return started[-1]

    yield start
    for one in started:
        one.stop()


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def serve_command(spawn):
    """The same through `rubricate serve`. The client's `process` is the server."""

    def start(*flags):
        process = spawn("serve", "--port", 0, *flags)
        line = process.stdout.readline()
        assert line.startswith("Listening on http://127.0.0.1:"), process.stderr.read()
        client = Client(line.split()[-1])
        client.process = process
        return client

    return start
