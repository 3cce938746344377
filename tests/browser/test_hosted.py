from playwright.sync_api import expect
from sklearn.metrics import log_loss

from tests.support.problems import Toy

NOISE = {"Red": 0.2, "Blue": 0.7, "Green": 1.4, "Gold": 3.0}


def ranking(visitor):
    return visitor.page.get_by_role("region", name="Ranks").locator("tbody tr")


def test_four_teams_compete_from_creation_to_the_private_leaderboard(visit, server):
    toy, host = Toy(rows=1000), visit(server.add_user("browser-host"))
    host.page.goto("/new/")
    host.page.get_by_role("radio", name="Hosted").check()
    host.fill({"Title": "Browser cup"})
    for role, file in toy.files(solution=True).items():
        host.attach({"train": "Training file", "test": "Test file", "solution": "Solution file"}[role], file)
    expect(host.field("Task")).to_have_value("binary")
    host.press("Create competition")
    host.sees("500 public, 500 private")
    host.open_tab("Settings")
    host.fill({"Rules": "Use **no** outside data.", "Submissions a day": "2", "Final entries": "1"})
    host.press("Save settings")
    host.sees("The settings are saved.")
    host.open_tab("Teams")
    link = host.invite("Invite participants")

    teams = {name: visit() for name in NOISE}
    predictions = {name: toy.arrays(seed, noise) for seed, (name, noise) in enumerate(NOISE.items())}
    for name, team in teams.items():
        team.join(link, f"browser-{name.lower()}", name)
        team.sees("Use no outside data.")
        team.upload(f"{name} model", toy.upload(*predictions[name]))
        team.sees_state("accepted")
        team.open_tab("Entries")
        team.field(f"Pick {name} model").check()
        team.press("Save picks")
        team.sees("picked")

    def loss(name, rows):
        return log_loss(toy.y_test[rows], predictions[name][1][rows])

    gold = teams["Gold"]
    gold.open_tab("Upload")
    gold.sees("1 of 2 submissions left today")
    gold.open_tab("Leaderboard")
    public = sorted((loss(name, toy.public), name) for name in NOISE)
    expect(ranking(gold)).to_contain_text([name for _, name in public])
    expect(ranking(gold)).to_contain_text([f"{score:.5f}" for score, _ in public])

    host.open_tab("Settings")
    host.press("Close the competition")
    host.sees("This competition has closed.")
    gold.page.reload()
    gold.sees("Private leaderboard")
    private = sorted((loss(name, ~toy.public), name) for name in NOISE)
    expect(ranking(gold)).to_contain_text([name for _, name in private])
    expect(ranking(gold)).to_contain_text([f"{score:.5f}" for score, _ in private])
    gold.open_tab("Upload")
    gold.sees("Uploads are closed")

    host.open_tab("Teams")
    host.press("Disqualify Red")
    host.page.keyboard.type("Used outside data")
    host.page.keyboard.press("Enter")
    host.sees("Red is disqualified.")
    teams["Red"].open_tab("Overview")
    teams["Red"].sees("Your team was disqualified: Used outside data")
