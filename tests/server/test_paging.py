"""No number in an address is too large, and long lists come in pages."""

import re

from foldstack_platform.competitions.models import Competition
from tests.server import world
from tests.server.test_permissions import call_api, call_page, undone

HUGE = (2**63 - 1, 2**63, 10**30)


def test_no_route_fails_on_a_huge_id_offset_or_page(cast, toy):
    values = world.fill(cast, toy)
    cast.host.user.is_staff = True
    cast.host.user.save()
    huge_ids = values | {name: 2**63 for name in values if name.endswith("_id")}
    query = "&".join(f"{name}={2**63}" for name in ("offset", "page", "open_page", "id"))
    for route in world.api_routes():
        if "_id}" in route:
            assert call_api(cast.host, route, huge_ids).status_code in (404, 422), route
        elif route.startswith("GET"):
            assert cast.host.request("GET", f"{route.split()[1].format(**values)}?{query}").status_code < 500, route
    for name in world.page_routes():
        if str(2**63) in world.page_address(name, huge_ids):
            with undone():
                assert {call_page(cast.host, way, name, huge_ids).status_code for way in ("GET", "POST")} <= {404, 405}
        else:
            assert cast.host.browser.get(f"{world.page_address(name, values)}?{query}").status_code < 500, name

    for number in HUGE:
        assert cast.owner.get(f"/competitions/toy/submissions?offset={number}")["items"] == []
        for method, path, body in (
            ("POST", "merges", {"target": number}),
            ("PUT", "entries/final", {"entries": [number]}),
        ):
            assert cast.owner.refused(method, f"/competitions/toy/{path}", body)[0] in (404, 422)
        for page, fields in (("merges/", {"target": number}), ("entries/", {"entries": number, "picks": number})):
            assert cast.owner.browser.post(f"/c/toy/{page}", fields).status_code < 500


def test_the_home_page_shows_open_competitions_a_page_at_a_time(host, person, toy):
    host.create(toy, mode="hosted", open_to_join=True)
    copy = Competition.objects.get()
    for number in range(29):
        copy.pk, copy.slug = None, f"copy-{number}"
        copy.save()
    browser = person("visitor").browser
    first = browser.get("/").text
    second = browser.get(re.search(r'href="([^"]+)" rel="next"', first)[1]).text
    shown = [re.findall(r'href="/c/([\w-]+)/"', page) for page in (first, second)]
    assert list(map(len, shown)) == [24, 6] and len({*shown[0], *shown[1]}) == 30
