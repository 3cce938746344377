"""How much the screen catches, how often it holds an honest model, what a missed leak costs, and its speed.

Usage: python -m benchmarks.screen FOLDER [catches] [harm] [speed]
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from benchmarks.libraries import Library, load_libraries
from foldstack_stacking.engine import stack
from foldstack_stacking.metrics import get_metric
from foldstack_stacking.screen import screen_members, screen_newcomer
from foldstack_stacking.screen.references import train_references
from foldstack_stacking.truth import HiddenLabels, Predictions, Truth

Members = dict[str, Predictions]
WEAK = ("linear", "splines", "knn_40")
PUBLIC_SHARE = 0.3


def trials(library: Library) -> Iterator[tuple[str, Members]]:
    """Each case with the honest members: once without the model that it was made from, once with it."""
    for case in library.cases:
        yield case, {name: m for name, m in library.members.items() if name != case.split(".")[-1]}
        yield case, library.members


def outcomes(library: Library, **evidence: object) -> Iterator[tuple[str, bool]]:
    screen = partial(screen_members, library.truth(), **evidence)
    for case, honest in trials(library):
        verdicts = screen(honest | {case: library.cases[case]})
        yield f"`{case.split('.')[0]}.*` cases", verdicts[case].held
        yield from (("Honest members beside a case", verdicts[name].held) for name in honest)
    together = screen(library.cases | library.members)
    for name, verdict in together.items():
        faulty = name.startswith(("leak.", "broken."))
        yield f"All cases at once and first: {'faulty' if faulty else 'honest'}", verdict.held
    weak = {name: library.members[name] for name in WEAK}
    after_weak = screen_newcomer(library.truth(), library.members["lightgbm"], weak, **evidence)
    yield "LightGBM after three weak models", after_weak.held


def catches(libraries: list[Library]) -> None:
    held: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for library in libraries:
        rows = np.flatnonzero(np.random.default_rng(0).random(len(library.y_test)) < PUBLIC_SHARE)
        references = train_references(library.truth(), library.features, library.test_features)
        settings = {
            "Members alone": {},
            "With features": {"references": references},
            "With public labels": {"public": HiddenLabels(rows, library.y_test[rows])},
        }
        for setting, evidence in settings.items():
            for what, was_held in outcomes(library, **evidence):
                held[what][setting].append(was_held)
    print(f"| Held | {' | '.join(settings)} |\n|---|---|---|---|")
    for what, by_setting in sorted(held.items()):
        print(f"| {what} | {' | '.join(f'{sum(each)} of {len(each)}' for each in by_setting.values())} |")


def quick_test_loss(library: Library, members: Members, screen: bool) -> float:
    result = stack(
        {name: member.oof for name, member in members.items()},
        library.y,
        library.folds,
        task=library.task,
        metric=library.metric,
        test={name: member.test for name, member in members.items()},
        effort="quick",
        screen=screen,
    )
    return get_metric(library.metric).loss(library.y_test, result.test_predictions)


def harm(libraries: list[Library]) -> None:
    rises: dict[bool, list[float]] = {True: [], False: []}
    for library in libraries:
        clean: dict[tuple[str, ...], float] = {}
        for case, honest in trials(library):
            if not case.startswith("leak."):
                continue
            if tuple(honest) not in clean:
                clean[tuple(honest)] = quick_test_loss(library, honest, screen=True)
            for screen, found in rises.items():
                loss = quick_test_loss(library, honest | {case: library.cases[case]}, screen)
                found.append(loss / clean[tuple(honest)] - 1)
    print("| Rise in test loss, one leak added | Median | 95th percentile | Worst |\n|---|---|---|---|")
    for screen, found in rises.items():
        figures = " | ".join(f"{rise:.2%}" for rise in np.quantile(found, [0.5, 0.95, 1]))
        print(f"| Screen {'on' if screen else 'off'}, {len(found)} trials | {figures} |")


def synthetic(rows: int, n_members: int, n_classes: int) -> tuple[Truth, Members]:
    random = np.random.default_rng(0)
    signal = 1.5 * random.standard_normal((2, rows, n_classes), dtype=np.float32)
    y = (signal[0] + random.gumbel(size=(rows, n_classes))).argmax(axis=1)
    margin = signal[..., 1] - signal[..., 0] if n_classes == 2 else signal
    link = expit if n_classes == 2 else partial(softmax, axis=2)
    members = {}
    for index, noise in enumerate(random.uniform(0.3, 1.5, n_members).tolist()):
        noisy = margin + noise * random.standard_normal(margin.shape, dtype=np.float32)
        members[f"m{index}"] = Predictions(*link(noisy).astype(np.float64))
    task = "binary" if n_classes == 2 else "multiclass"
    return Truth(task, "log_loss", y, np.arange(rows)[:, None] % 5, n_classes), members


def seconds(job: Callable[[], object]) -> float:
    """The least CPU time of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def speed(libraries: list[Library]) -> None:
    print("| Rows x members x classes | Every member, CPU s | One upload, CPU s |\n|---|---|---|")
    for shape in [(200_000, 100, 2), (60_000, 50, 9), (1_000_000, 21, 2), (20_000, 1_000, 2)]:
        truth, members = synthetic(*shape)
        everyone = seconds(partial(screen_members, truth, members))
        newcomer = members.popitem()[1]
        one = seconds(partial(screen_newcomer, truth, newcomer, members))
        print(f"| {' x '.join(f'{n:,}' for n in shape)} | {everyone:.2f} | {one:.2f} |")
    largest = max(libraries, key=lambda library: len(library.y))
    taken = seconds(partial(train_references, largest.truth(), largest.features, largest.test_features))
    print(f"\nReference models on `{largest.name}` ({len(largest.y):,} rows): {taken:.1f} CPU s")


def main() -> None:
    parts = {part.__name__: part for part in (catches, harm, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds libraries/ and data/")
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of: {', '.join(parts)}")
    arguments = parser.parse_args()
    libraries = load_libraries(arguments.folder)
    for name in arguments.parts:
        parts[name](libraries)
        print(flush=True)


if __name__ == "__main__":
    main()
