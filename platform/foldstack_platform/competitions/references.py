"""The job that trains the screen's reference models. It follows creation, so that no upload waits for it."""

from foldstack_platform.competitions.data import load_frame, load_layout
from foldstack_platform.competitions.models import ReferenceModel, ReferenceTraining
from foldstack_platform.files.cache import store_array
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.jobs.models import Progress
from foldstack_platform.stacks.requests import refresh_team
from foldstack_stacking.screen.references import train_references


def train_reference_models(training: ReferenceTraining, lease: Lease) -> None:
    competition = training.competition
    features, test_features = load_frame(competition.features_file), load_frame(competition.test_features_file)
    trained = train_references(load_layout(competition).truth, features, test_features)
    references = [
        ReferenceModel(name=name, oof_array=store_array(model.oof), test_array=store_array(model.test))
        for name, model in trained.items()
    ]
    with lease.finishing():
        competition.references.add(*references, bulk=False)
        training.finish()
        # What came in meanwhile was judged without these. A refit screens every member again.
        for team in competition.teams.filter(submissions__progress=Progress.DONE).distinct():
            refresh_team(team)
