"""The demo's two competitions. Every score in them is a real model's, trained on the served folds."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from foldstack.client import Client
from foldstack.competition import Competition
from foldstack.demo.accounts import CHALLENGER, HOST, RIVAL, TEAMMATE
from foldstack.errors import NotFound
from foldstack.submissions import Submission

WORKSPACE, HOSTED = "digits", "diagnosis"
MODELS = {
    "naive-bayes": GaussianNB(var_smoothing=0.05),
    "decision-tree": DecisionTreeClassifier(min_samples_leaf=8, random_state=0),
    "discriminant": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1),
    "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=300)),
    "neighbours": make_pipeline(MinMaxScaler(), KNeighborsClassifier(10, weights="distance")),
    "random-forest": RandomForestClassifier(60, random_state=0),
    "extra-trees": ExtraTreesClassifier(60, random_state=0),
}
WORKSPACE_MODELS = {HOST: ("naive-bayes", "logistic", "random-forest"), TEAMMATE: ("discriminant", "neighbours")}
TEAMS = {
    TEAMMATE: ("Straight lines", ("discriminant", "logistic")),
    RIVAL: ("Deep woods", ("decision-tree", "random-forest", "extra-trees")),
    CHALLENGER: ("Near misses", ("naive-bayes", "neighbours")),
}
DIGITS = """Read handwritten digits from 8 x 8 pixels. Two people stack their models in this **workspace**.

One submission predicted the very rows that it was trained on. See what the screen made of it.

Data: Alpaydin and Kaynak, UCI Optical Recognition of Handwritten Digits, as bundled with scikit-learn."""
DIAGNOSIS = """Tell malignant tumours from benign ones by the shapes of their cells. Three teams compete in this
**hosted** competition, ranked on hidden rows. Close it in the settings to see the private leaderboard.

Data: Wolberg, Street and Mangasarian, UCI Breast Cancer Wisconsin (Diagnostic), as bundled with scikit-learn."""


def fill(url: str, tokens: Mapping[str, str], tell: Callable[[str], None]) -> None:
    # One thread for the models here leaves the other cores to the server.
    with ExitStack() as opened, threadpool_limits(1):
        people = {name: opened.enter_context(Client(url, token)) for name, token in tokens.items()}
        tell("Creating two competitions from data that comes with scikit-learn")
        hosted = _create(
            people[HOST],
            HOSTED,
            load_breast_cancer(as_frame=True),
            task="binary",
            mode="hosted",
            title="Tumour diagnosis",
            description=DIAGNOSIS,
            public_fraction=0.5,
        )
        digits = load_digits(as_frame=True)
        workspace = _create(
            people[HOST], WORKSPACE, digits, task="multiclass", title="Handwritten digits", description=DIGITS
        )
        tell("Training each team's models on the shared folds")
        teams, entered = _compete(hosted.wait(), people)
        entered += _collaborate(workspace.wait(), people)
        for submission in entered:
            submission.settle()
        tell("Fitting the stacks")
        stacks = [workspace.refit("full"), hosted.refit("quick", scope="grand")]
        for team in teams:
            team.refit("quick").wait().enter()
        for stack in stacks:
            stack.wait()


def _create(host: Client, slug: str, data: Any, **setup: Any) -> Competition:
    with suppress(NotFound):  # left by a run that was interrupted
        host.competition(slug).hosting.delete()
    labels = np.asarray(data.target_names)[data.target]
    table = pd.concat([pd.Series(data.data.index, name="id"), data.data], axis=1).assign(target=labels)
    train, test = train_test_split(table, test_size=0.4, stratify=labels, random_state=0)
    return host.create_competition(
        slug, train, test.drop(columns="target"), solution=test[["id", "target"]], target_column="target", **setup
    )


def _compete(hosted: Competition, people: Mapping[str, Client]) -> tuple[list[Competition], list[Submission]]:
    link = hosted.hosting.invite("participant")
    teams, entered = [], [hosted.fit_and_submit("one-split", DecisionTreeClassifier(max_depth=1))]
    for person, (team_name, models) in TEAMS.items():
        teams.append(people[person].accept_invitation(link, team_name))
        entered += [teams[-1].fit_and_submit(name, MODELS[name]) for name in models]
    return teams, entered


def _collaborate(workspace: Competition, people: Mapping[str, Client]) -> list[Submission]:
    views = {HOST: workspace, TEAMMATE: people[TEAMMATE].accept_invitation(workspace.team.invite())}
    entered = [workspace.submit_model("kernel-machine", "svm", notes="A built-in model, trained by the workers.")]
    for person, models in WORKSPACE_MODELS.items():
        entered += [views[person].fit_and_submit(name, MODELS[name], notes=repr(MODELS[name])) for name in models]
    return [*entered, _submit_leak(views[TEAMMATE])]


def _submit_leak(workspace: Competition) -> Submission:
    """The commonest mistake in stacking, for the screen to catch."""
    forest = ExtraTreesClassifier(60, min_samples_leaf=2, random_state=1).fit(workspace.features, workspace.y)
    return workspace.submit(
        "in-sample-forest",
        forest.predict_proba(workspace.features),
        forest.predict_proba(workspace.test_features),
        notes="Fitted once on all training rows, and then asked to predict them.",
    )
