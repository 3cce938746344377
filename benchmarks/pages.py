"""How long each page takes with 1,000 submissions, and whether its queries grow.

    python -m benchmarks.pages

The pages come from the URL table, and are served in this process through the whole middleware. A row is a page's
slowest case among a visitor, a workspace's owner, a hosted competition's team owner, and its host.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict

from foldstack_platform.startup import set_up, upgrade_database

LIMIT_MS = 150
FEW = 3
REPEATS = 5
VARIANTS = {
    "leaderboard": ["?by=submission&sort=-share&q=model", "?by=person"],
    "submissions": ["?scope=grand", "?sort=cv_score&q=model"],
    "stacks": ["?scope=grand"],
}


def routes(patterns):
    for pattern in patterns:
        if not hasattr(pattern, "url_patterns"):
            yield pattern.name, list(pattern.pattern.regex.groupindex)
        elif not pattern.namespace:  # the API has one
            yield from routes(pattern.url_patterns)


def create(toy, host, author, slug):
    """A competition with a few submissions, and the ids that its pages' addresses need."""
    host.create(toy, slug, mode=slug)
    host.invite(author, "participant" if slug == "hosted" else "teammate", slug)
    submissions = [author.submit(toy.model(seed), f"model-{seed}", slug) for seed in range(FEW - 1)]
    ids = {"slug": slug, "submission_id": submissions[0]["id"], "other_id": author.refit(slug)["id"]}
    ids["batch_id"] = author.call("POST", f"/competitions/{slug}/batches", files=toy.model(FEW))["id"]
    ids["trial_id"] = author.call("POST", f"/competitions/{slug}/dry-runs", files=toy.model(FEW + 1))["id"]
    ids["secret"] = host.call("POST", f"/competitions/{slug}/invitations", {"kind": "host"})["secret"]
    author.refit(slug)
    return ids


def measure(browser, ids, repeats):
    """The median milliseconds and the query count of each page that this browser gets."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext
    from django.urls import get_resolver, reverse

    for name, parameters in routes(get_resolver().url_patterns):
        if not ids.keys() >= set(parameters):
            continue
        for query in ("", *VARIANTS.get(name, ())):
            path = reverse(name, kwargs={parameter: ids[parameter] for parameter in parameters}) + query
            response = browser.get(path)
            if response.status_code != 200 or "html" not in response["Content-Type"]:
                continue
            with CaptureQueriesContext(connection) as queries:
                browser.get(path)
            count, times = len(queries), []
            for _ in range(repeats):
                started = time.perf_counter()
                browser.get(path)
                times.append(1000 * (time.perf_counter() - started))
            yield name + query, statistics.median(times), count


def run(submissions):
    from django.test import Client

    from tests.support.crowd import add_submissions
    from tests.support.people import Person
    from tests.support.problems import Toy

    toy, host, author = Toy(rows=2000, features=True), Person("host", is_staff=True), Person("author")
    results = defaultdict(lambda: defaultdict(list))
    for slug, browsers in (("workspace", [host.browser, Client()]), ("hosted", [author.browser, host.browser])):
        ids = create(toy, host, author, slug)
        for more in (0, submissions - FEW):
            add_submissions(toy, author.get(f"/batches/{ids['batch_id']}")["submissions"][0]["id"], more)
            ids["stack_id"] = author.refit(slug)["id"]
            if slug == "hosted":
                host.refit(slug, scope="grand")
            for browser in browsers:
                for page, milliseconds, queries in measure(browser, ids, REPEATS if more else 1):
                    results[page][bool(more)].append((milliseconds, queries))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--submissions", type=int, default=1000)
    submissions = parser.parse_args().submissions
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(FOLDSTACK_HOME=home, FOLDSTACK_ALLOWED_HOSTS="testserver", DATABASE_URL="", REDIS_URL="")
        set_up()
        upgrade_database()
        results = run(submissions)
    print(f"| Page | ms with {submissions:,} | Queries with {FEW} | Queries with {submissions:,} |")
    print("|---|---:|---:|---:|")
    missed = []
    for page, cases in sorted(results.items(), key=lambda item: -max(item[1][True])[0]):
        slowest = max(cases[True])[0]
        few, many = (max(queries for _, queries in cases[crowded]) for crowded in (False, True))
        print(f"| `{page}` | {slowest:.0f} | {few} | {many} |")
        if slowest >= LIMIT_MS or many > few:
            missed.append(page)
    if missed:
        sys.exit(f"Over {LIMIT_MS} ms, or with more queries: {', '.join(missed)}")


if __name__ == "__main__":
    main()
