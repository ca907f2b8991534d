import pytest


@pytest.mark.parametrize("path", ["", "api/models"])
@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8765", 200),
        ("LOCALHOST", 200),
        ("[::1]:8765", 200),
        ("proxy.example", 200),
        ("other.example", 403),
        ("localhost.other.example:8765", 403),
        ("127.0.0.1.other.example", 403),
        ("", 403),
    ],
)
def test_only_known_host_names_are_answered(client, path, host, status):
    assert client.get(path, headers={"host": host}).status_code == status


def test_other_sites_may_link_to_the_page_but_not_query_it(client):
    foreign = {"sec-fetch-site": "cross-site"}
    assert client.get("api/models", headers=foreign).status_code == 403
    page = client.get("", headers=foreign)
    assert page.status_code == 200
    assert "default-src 'self'" in page.headers["content-security-policy"]


def test_oversized_requests_and_other_methods_are_refused(client):
    assert client.get("api/nearest?word=" + "a" * 40_000).status_code == 414
    assert client.request("GET", "api/models", content=b"x" * 1000).status_code == 413
    assert client.post("api/nearest?word=cat").status_code == 405
