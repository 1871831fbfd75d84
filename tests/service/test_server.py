"""The licence service and its clients, over real sockets."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pyopencl.array
import pytest

import clkiln
from clkiln.bundle import keys
from clkiln.bundle.reader import Bundle
from clkiln.sdk.vendor import write_python_loader
from clkiln.service.database import open_database
from conformance.cases import CASES, check_case
from tests.bundle import samples
from tests.runtime.harness import require
from tests.service.harness import Server

EXAMPLES = Path(__file__).parents[2] / "examples"
KEY_ID = keys.key_id(samples.KEY)
KEY_TEXT = keys.format_key(samples.KEY, keys.ENCRYPTION).encode()
CASE = "constant_table"


def add_sample(server, name, key):
    images = map(samples.machine_code, ("one", "two"))
    path = samples.write(server.folder / f"{name}.clbin", *images, name=name, key=key)
    (server.folder / "key").write_bytes(key)
    server.admin("add", path, "--key", server.folder / "key", "--replace")
    return path


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(folder := tmp_path_factory.mktemp("service"))
    add_sample(server, "other", samples.OTHER_KEY)
    (key := folder / "app.key").write_bytes(KEY_TEXT)
    (signer := folder / "sign.key").write_bytes(samples.SIGNING_KEY)
    files = [CASES / f"{CASE}.cl", CASES / "bom.cl"]
    protection = {"strip": True, "encrypt": key}
    clkiln.build(files, folder / "app.clbin", targets="gfx1100,spirv", sign=signer, **protection)
    clkiln.build(EXAMPLES / "kernels/saxpy.cl", folder / "c.clbin", targets="spirv", **protection)
    for name in ("app", "c"):
        server.admin("add", folder / f"{name}.clbin", "--key", key)
    with server.running():
        yield server


def ask(server, path, token="", method="GET", headers=None):
    authorisation = {"Authorization": f"Bearer {token}"} if token else {}
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as link:
        link.request(method, path, headers=authorisation | (headers or {}))
        answer = link.getresponse()
        return answer.status, answer.read()


def refusal(server, token, bundle="app", key_id=KEY_ID, **options):
    with pytest.raises(clkiln.LicenceError) as caught:
        clkiln.Licence(server.url, bundle, token, **options).key(key_id)
    assert token not in str(caught.value)
    return caught.value.code, str(caught.value).removeprefix("the licence service refused: ")


def test_a_shipped_bundle_is_unlocked_with_the_key_from_the_service(server, pocl, monkeypatch):
    monkeypatch.setenv("TOKEN", server.admin("issue", "app", "--expires", "1h"))
    licence = clkiln.Licence(server.url, "app", "env:TOKEN")
    path = server.folder / "app.clbin"
    check_case(pocl, clkiln.load(pocl.context, path, program=CASE, key=licence.key), CASE)


def test_a_lazy_load_fetches_only_the_image_that_the_device_takes(server, pocl):
    token = server.issue("app")
    licence = clkiln.Licence(server.url, "app", token)
    program = licence.load(pocl.context, program=CASE, public_key=samples.PUBLIC_KEY)
    check_case(pocl, program, CASE)
    with Bundle.open(server.folder / "app.clbin") as bundle:
        sizes = {(p.name, s.image.target): s.stored_size for p in bundle.programs for s in p.images}
    sent = [entry["bytes"] for entry in server.requests(token, 7)]
    taken = sizes.pop((CASE, "spirv"))
    assert taken in sent and sum(sent) - taken < sizes[CASE, "gfx1100"]
    with pytest.raises(clkiln.BundleError, match="signed by another key"):
        licence.load(pocl.context, program=CASE, public_key=keys.public_key(samples.KEY))


def test_a_lazy_load_takes_late_values(server, pocl, tmp_path):
    (source := tmp_path / "k.cl").write_text("kernel void k(global int *out) { *out = WIDTH; }")
    (key := tmp_path / "key").write_bytes(KEY_TEXT)
    clkiln.build(source, tmp_path / "late.clbin", targets="spirv", late=["WIDTH:int"], encrypt=key)
    server.admin("add", tmp_path / "late.clbin", "--key", key)
    licence = clkiln.Licence(server.url, "late", server.issue("late"))
    out = pyopencl.array.zeros(pocl, 1, "int32")
    licence.load(pocl.context, values={"WIDTH": 640}).k(pocl, (1,), None, out.data)
    assert out.get()[0] == 640


def test_images_by_name_come_as_a_bundle_that_is_still_signed(server):
    token = server.issue("app")
    _, data = ask(server, "/v1/bundles/app?program=bom&target=gfx1100", token)
    with Bundle.open(data) as bundle:
        (stored,) = bundle.program().images
        assert bundle.read(stored, samples.KEY, public_key=samples.PUBLIC_KEY)[:4] == b"\x7fELF"
    assert ask(server, "/v1/bundles/app", token) == (
        200,
        (server.folder / "app.clbin").read_bytes(),
    )
    assert ask(server, "/v1/bundles/app?target=sm_90", token)[0] == 404


def test_each_bad_token_has_its_own_message(server):
    revoked = server.issue("app")
    assert clkiln.Licence(server.url, "app", revoked).key(KEY_ID) == KEY_TEXT
    server.admin("revoke", revoked.split("_")[1])
    assert refusal(server, revoked) == ("revoked-token", "the token was revoked")
    code, message = refusal(server, server.issue("app", seconds=-1))
    assert (code, message[:23]) == ("expired-token", "the token expired at 20")
    foreign = ("foreign-token", "the token is not for the bundle 'app'")
    assert refusal(server, server.issue("other")) == foreign
    assert refusal(server, server.issue("app")[:-1]) == (
        "unknown-token",
        "the token is unknown here",
    )
    assert json.loads(ask(server, "/v1/bundles/app")[1])["error"] == "no-token"


def test_a_token_reaches_nothing_of_another_bundle(server):
    token = server.issue("other")
    assert refusal(server, token, "other")[0] == "no-key"
    assert refusal(server, token, "absent")[0] == "foreign-token"
    for path in ("/v1/bundles/app", "/v1/bundles/app?target=spirv"):
        assert ask(server, path, token)[0] == 403


def test_a_bundle_that_is_replaced_during_a_load_is_not_mixed_with_its_successor(server):
    add_sample(server, "moving", samples.KEY)
    token = server.issue("moving")
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as link:
        link.request("GET", "/v1/bundles/moving", headers={"Authorization": f"Bearer {token}"})
        same = {"If-Match": link.getresponse().headers["ETag"], "Range": "bytes=1-5"}
    assert ask(server, "/v1/bundles/moving", token, headers=same) == (206, b"CLBIN")
    add_sample(server, "moving", samples.OTHER_KEY)
    assert ask(server, "/v1/bundles/moving", token, headers=same)[0] == 412
    assert clkiln.Licence(server.url, "moving", token).key(KEY_ID) == KEY_TEXT  # for old copies


@pytest.mark.parametrize(
    ("path", "request_", "status"),
    [
        # These only announce a body: the server closes on the head, so a write would race it.
        ("/v1/bundles/app", {"headers": {"Content-Length": "100"}}, 413),
        ("/v1/bundles/app", {"method": "POST", "headers": {"Transfer-Encoding": "chunked"}}, 413),
        ("/v1/bundles/app?target=" + "x" * 9000, {}, 431),
        ("/v1/bundles/app", {"headers": {"Range": "bytes=99999999-"}}, 416),
        ("/v1/bundles/app", {"method": "DELETE"}, 405),
        ("/v1/bundles/app/keys/zz", {}, 404),
        ("/v1/bundles/a%27%00%ff", {}, 403),
        ("/docs", {}, 404),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_requests(server, path, request_, status):
    answer = ask(server, path, server.issue("app"), **request_)
    assert answer[0] == status and json.loads(answer[1])["message"]


def test_no_token_or_key_is_logged_and_no_token_is_stored(server):
    token = server.issue("app")
    clkiln.Licence(server.url, "app", token).key(KEY_ID)
    ask(server, f"/v1/bundles/{token}%0Aforged?token={token}", token)
    first, second = server.requests(token, 2)
    assert (first["status"], first["client"], second["error"]) == (
        200,
        "127.0.0.1",
        "foreign-token",
    )
    log = (server.folder / "requests.log").read_bytes()
    stored = b"".join(path.read_bytes() for path in server.folder.glob("licences.db*"))
    assert token[-64:].encode() not in log + stored and samples.KEY.hex().encode() not in log
    assert all(path.stat().st_mode & 0o77 == 0 for path in server.folder.glob("licences.db*"))


def test_fifty_clients_at_once_and_a_kill_in_the_middle(tmp_path):
    server, secrets = Server(tmp_path), {f"app{n}": bytes([n]) * 32 for n in range(5)}
    files = {name: add_sample(server, name, key).read_bytes() for name, key in secrets.items()}
    together, killed = threading.Barrier(50), threading.Event()

    def check(name, token, revoked):
        key_id = keys.key_id(secrets[name])
        if revoked:
            assert refusal(server, token, name, key_id)[0] == "revoked-token"
        else:
            answer = clkiln.Licence(server.url, name, token).key(key_id)
            assert keys.as_key(answer, keys.ENCRYPTION) == secrets[name]
            assert ask(server, f"/v1/bundles/{name}", token) == (200, files[name])

    def customer(number):
        name = f"app{number % 5}"
        token = server.issue(name)
        together.wait(120)
        check(name, token, False)
        if together.wait(120) == 0:
            server.kill()  # while the others issue and revoke
            killed.set()
        if number % 2:
            with open_database(server.database) as database:
                database.revoke([token])
        return [(name, token, number % 2), (name, server.issue(name), False)]

    with server.running(), ThreadPoolExecutor(50) as pool:
        tokens = [token for pair in pool.map(customer, range(50)) for token in pair]
        assert killed.is_set() and refusal(server, tokens[0][1])[0] == "unreachable"
        server.start()
        assert len(list(pool.map(lambda token: check(*token), tokens))) == 100
        server.admin("revoke", tokens[0][1])  # only in the write-ahead log when the server dies
        server.kill()
        server.start()
        check(*tokens[0][:2], True)


def test_tls_and_the_rate_limit(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    make = "req -x509 -newkey ed25519 -nodes -keyout tls.key -out tls.pem -subj /CN=test -addext"
    command = ["openssl", *make.split(), "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    server = Server(tmp_path, "--tls-cert", "tls.pem", "--tls-key", "tls.key", "--rate", 2)
    add_sample(server, "app", samples.KEY)
    eager, quiet, trust = (
        server.issue("app"),
        server.issue("app"),
        {"ca_file": tmp_path / "tls.pem"},
    )
    with server.running():
        assert server.url.startswith("https://127.0.0.1:")
        assert "certificate" in refusal(server, eager)[1]
        for _ in range(2):
            assert clkiln.Licence(server.url, "app", eager, **trust).key(KEY_ID) == KEY_TEXT
        assert refusal(server, eager, **trust)[0] == "rate-limit"
        guesses = [refusal(server, f"guess{n}", **trust)[0] for n in range(3)]
        assert guesses == ["unknown-token", "unknown-token", "rate-limit"]
        assert clkiln.Licence(server.url, "app", quiet, **trust).key(KEY_ID) == KEY_TEXT


@pytest.mark.parametrize(
    "url", ["http://licences.invalid", "http://127.0.0.1.invalid", "http://localhost@a.invalid"]
)
def test_the_client_refuses_plain_http_beyond_loopback(url):
    with pytest.raises(clkiln.LicenceError, match="https"):
        clkiln.Licence(url, "app", "token")  # which connects to nothing yet


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (b"HTTP/1.1 302 Found\r\nLocation: /else\r\nContent-Length: 0\r\n\r\n", "HTTP 302"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99999999\r\n\r\n", "more than was asked"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 90\r\n\r\nshort", "cannot reach"),
        (b"hello", "cannot reach"),
    ],
)
def test_the_client_survives_a_server_that_is_not_ours(reply, message):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        licence = clkiln.Licence(f"http://127.0.0.1:{listener.getsockname()[1]}", "app", "token")
        asked = pool.submit(licence.key, KEY_ID)
        with listener.accept()[0] as client:
            client.recv(4096)
            client.sendall(reply)
        with pytest.raises(clkiln.LicenceError, match=message):
            asked.result()


def test_the_client_goes_through_a_proxy_without_showing_it_the_token(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor(1) as pool:
        monkeypatch.setenv("https_proxy", f"http://me:pw@127.0.0.1:{proxy.getsockname()[1]}")
        asked = pool.submit(clkiln.Licence("https://licences.invalid", "app", "secret").key, KEY_ID)
        with proxy.accept()[0] as client:
            request = client.recv(4096)
            client.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        assert request.startswith(b"CONNECT licences.invalid:443 ") and b"Basic bWU6cHc=" in request
        assert b"secret" not in request and "403" in str(asked.exception())


def test_the_vendored_client_needs_only_the_standard_library(server, tmp_path):
    write_python_loader(tmp_path / "loader")
    script = (
        "import loader, sys; print(loader.Licence(sys.argv[1], 'app', 'env:T')"
        f".key({KEY_ID!r}).decode(), end='')"
    )
    environment = {**os.environ, "T": server.issue("app")}
    command = [sys.executable, "-S", "-c", script, server.url]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment) == KEY_TEXT


def test_the_c_example(server, tmp_path):
    require("gcc", "CL/cl.h", "sodium.h", "curl/curl.h")
    folder = shutil.copytree(EXAMPLES / "licence", tmp_path / "licence")
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    built = subprocess.run(["make"], cwd=folder, env=environment, capture_output=True, text=True)
    assert (built.returncode, built.stderr) == (0, "")

    def run(token, *arguments, url=server.url):
        command = [folder / "licensed", url, "c", *arguments]
        settings = environment | {"CLKILN_TOKEN": token, "CLKILN_HOME": str(tmp_path)}
        result = subprocess.run(command, env=settings, capture_output=True, text=True)
        return result.returncode, result.stdout + result.stderr

    token, shipped = server.issue("c"), ("--file", server.folder / "c.clbin")
    assert run(token, *shipped) == run(token, "--target", "spirv") == (0, "1 3 5 7 9 11 13 15\n")
    status, text = run(server.issue("app"), *shipped)
    assert status == 1 and "the token is not for the bundle 'c'" in text
    assert run(token, *shipped, url="no address") == (1, "no address: use https\n")
