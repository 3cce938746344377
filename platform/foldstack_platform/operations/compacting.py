"""Freeing room: old refits' arrays, zips, and files at full size, which are a host's or the first release's."""

import contextlib
from collections.abc import Callable

from django.db.models import Count, Model, QuerySet
from django.db.models.fields.files import FieldFile

from foldstack_platform.competitions.models import Competition, OriginalFile
from foldstack_platform.errors import NotFound
from foldstack_platform.files.cache import load_array, local_copy, store_array
from foldstack_platform.files.storage import discard, store_original
from foldstack_platform.jobs.models import PENDING, Progress
from foldstack_platform.stacks.arrays import LAST_USED_KEPT, drop_old_arrays
from foldstack_platform.stacks.models import Stack
from foldstack_platform.submissions.models import Batch, Submission
from foldstack_platform.teams.access import locked


def drop_superseded_arrays() -> int:
    dropped = 0
    scopes = (
        Stack.objects.exclude(oof_array="").order_by().values_list("competition", "team").annotate(kept=Count("pk"))
    )
    for competition_id, team_id, _ in list(scopes.filter(kept__gt=LAST_USED_KEPT)):
        with contextlib.suppress(NotFound), locked(Competition(pk=competition_id)) as competition:
            dropped += drop_old_arrays(competition, competition.teams.get(pk=team_id) if team_id else None)
    return dropped


def drop_split_archives() -> int:
    """Each model of a bulk upload has its own files."""
    judged = Batch.objects.filter(progress__in=[Progress.DONE, Progress.REJECTED]).exclude(oof_file="")
    batches = list(judged.values_list("pk", "oof_file", "test_file"))
    for pk, *names in batches:
        if judged.filter(pk=pk).update(oof_file="", test_file=""):
            discard(*names)
    return len(batches)


def compact_files() -> int:
    """A file in today's form has a suffix to its name, so each old one is stored again just once."""
    judged = Submission.objects.exclude(progress__in=PENDING)
    originals = OriginalFile.objects.exclude(competition__progress__in=PENDING)
    return (
        _store_again(originals, "file", _compressed)
        + sum(_store_again(judged, f"{part}_file", _compressed) for part in ("oof", "test"))
        + sum(_store_again(judged, f"{part}_array", _compacted) for part in ("oof", "test"))
    )


def _compressed(file: FieldFile) -> str:
    return store_original(local_copy(file))


def _compacted(file: FieldFile) -> str:
    return store_array(load_array(file))


def _store_again(rows: QuerySet[Model], field: str, store_anew: Callable[[FieldFile], str]) -> int:
    replaced = 0
    for row in list(rows.exclude(**{field: ""}).exclude(**{f"{field}__contains": "."}).only(field)):
        old = getattr(row, field)
        with contextlib.suppress(FileNotFoundError):  # the row may have been deleted meanwhile
            new = store_anew(old)
            swapped = rows.filter(pk=row.pk, **{field: old.name}).update(**{field: new})
            discard(old.name if swapped else new)
            replaced += swapped
    return replaced
