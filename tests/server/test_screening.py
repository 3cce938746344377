from foldstack_platform.submissions.models import Submission
from tests.support.people import run_jobs
from tests.support.problems import Toy


def test_a_built_in_model_that_an_earlier_screen_held_is_admitted_at_the_next_refit(host):
    toy = Toy(rows=1_000)
    host.create(toy, solution=True)
    for seed in range(3):
        host.submit(toy.model(seed), name=f"honest {seed}")
    uploaded, built_in = (host.submit(toy.upload(*toy.leaky_arrays(seed)), name=f"m{seed}") for seed in (8, 9))
    assert (uploaded["state"], built_in["state"]) == ("held", "held")

    stored = Submission.objects.get(pk=built_in["id"])
    stored.admissions.update(public_outcome="held")
    Submission.objects.filter(pk=stored.pk).update(source=Submission.Source.CATALOGUE)
    host.submit(toy.model(4), name="another")
    run_jobs()
    assert [Submission.objects.get(pk=each["id"]).state for each in (uploaded, built_in)] == ["held", "accepted"]
