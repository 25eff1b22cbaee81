"""A login outlives a restart, ends when it should, and leads only to the console's own pages."""

import re
import sqlite3
from contextlib import closing

import pytest

from nacrad_service.app import Service
from nacrad_service.settings.settings import Settings
from support.command import nacrad
from support.network import password


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    with Service(Settings(data=data, dicom_port=0, http_port=0, workers=1)) as running:
        yield running


def token(client):
    return re.search(r'name="csrf" value="(.+?)"', client.get("/login").text)[1]


def log_in(service, **more):
    client, secret = service.app.test_client(), password(service.database.folder.root, "a", "admin")
    form = {"name": "a", "password": secret, "csrf": token(client)}
    return client, client.post("/login", data=form | more)


def sql(service, statement):
    with closing(sqlite3.connect(service.database.folder.database)) as db, db:
        return db.execute(statement).fetchall()


def test_a_login_leads_only_to_a_page_of_the_console(service):
    elsewhere = "//other.example", "https://other.example/", "/\\other.example", "/\t/other.example"
    for asked, reached in {
        **dict.fromkeys([*elsewhere, "javascript:1", "/login", "/logout", "/metrics"], "/cases"),
        "/": "/",
        "/cases/7/retract": "/cases/7",
        "/cases?q=a+b&filter=withheld": "/cases?q=a+b&filter=withheld",
        "/cases?q=\r\nX: 1": "/cases?q=%0D%0AX%3A+1",
    }.items():
        assert log_in(service, next=asked)[1].location == reached


def test_a_session_is_stored_as_a_digest_and_noted_once_a_minute(service):
    client, _ = log_in(service)
    with client.session_transaction() as session:
        key = session["key"].encode()
    assert all(
        key not in p.read_bytes()
        for p in service.database.folder.root.glob("*.sqlite*")
        if "shm" not in p.name
    )
    ((used,),) = sql(service, "SELECT used FROM sessions")
    assert client.get("/").status_code == 200
    assert sql(service, "SELECT used FROM sessions") == [(used,)]
    for hours, status in [(7, 200), (7, 200), (8.1, 401)]:
        sql(service, f"UPDATE sessions SET used = used - {hours * 3600}")
        assert client.get("/").status_code == status


def test_a_copy_of_the_database_logs_no_one_in(service):
    log_in(service)
    client = service.app.test_client()
    with client.session_transaction() as session:
        ((session["key"],),) = sql(service, "SELECT key_sha256 FROM sessions")
    assert client.get("/").status_code == 401


@pytest.mark.parametrize("command", [("add", "a", "--role", "admin"), ("remove", "a")])
def test_a_new_password_or_a_removal_ends_a_session(service, command):
    client, _ = log_in(service)
    assert nacrad("users", *command, "--data", service.database.folder.root).ok
    assert client.get("/").status_code == 401
    assert sql(service, "SELECT * FROM sessions") == []


def test_a_form_of_an_earlier_login_saves_nothing_and_leads_back(service):
    client, _ = log_in(service)
    answer = client.post("/cases/7/retry", data={"csrf": "old"})
    assert "Nothing was saved" in answer.text
    assert '<a href="/cases/7">' in answer.text
    assert service.app.test_client().post("/logout").location == "/login"
