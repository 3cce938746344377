"""Who gets past each route's door. Every route of the URL table and of the OpenAPI schema needs a line here.

The things that a route names are team Blue's, made by its member `teammate`; invitations are its owner's.
To get past is to be answered with anything but 401, 403, 404 or the login page: after the close, a 409.
"""

ROLES = ("anonymous", "outsider", "rival", "teammate", "owner", "host")
ANYONE = set(ROLES)
SIGNED_IN = ANYONE - {"anonymous"}
MEMBERS = SIGNED_IN - {"outsider"}
OWNERS = {"rival", "owner", "host"}  # each of their own team
BLUE = {"teammate", "owner"}
BLUE_AND_HOST = BLUE | {"host"}
HOST, OWNER, AUTHOR, NOBODY = {"host"}, {"owner"}, {"teammate"}, set()

C = "/competitions/{slug}"
S = "/submissions/{submission_id}"
K = "/stacks/{stack_id}"
DATA = ("train.csv", "test.csv", "folds.csv", "sample_submission.csv", "features.parquet", "test_features.parquet")

API = {
    "GET /me": SIGNED_IN,
    "GET /tokens": SIGNED_IN,
    "POST /tokens": SIGNED_IN,
    "DELETE /tokens/{token_id}": AUTHOR,
    "GET /competitions": SIGNED_IN,
    "POST /competitions": SIGNED_IN,
    "POST /invitations/accept": SIGNED_IN,
    f"GET {C}": MEMBERS,
    f"PATCH {C}": HOST,
    f"DELETE {C}": HOST,
    f"POST {C}/close": HOST,
    f"POST {C}/reopen": HOST,
    f"GET {C}/audit": HOST,
    **{f"GET {C}/{name}": MEMBERS for name in (*DATA, "layout")},
    f"GET {C}/teams": MEMBERS,
    f"POST {C}/teams": NOBODY,
    f"PATCH {C}/team": OWNERS,
    f"POST {C}/team/leave": MEMBERS,
    f"POST {C}/team/owners": OWNER,
    f"GET {C}/team/leaderboard": MEMBERS,
    f"GET {C}/invitations": OWNERS,
    f"POST {C}/invitations": OWNERS,
    f"DELETE {C}/invitations/{{invitation_id}}": OWNER,
    f"GET {C}/merges": MEMBERS,
    f"POST {C}/merges": OWNERS,
    f"POST {C}/merges/{{merge_id}}/accept": OWNER,
    f"DELETE {C}/merges/{{merge_id}}": {"owner", "rival"},
    f"POST {C}/members/remove": HOST,
    f"POST {C}/members/allow-back": HOST,
    f"POST {C}/teams/{{team_id}}/disqualify": HOST,
    f"POST {C}/teams/{{team_id}}/reinstate": HOST,
    f"GET {C}/submissions": MEMBERS,
    f"GET {C}/submissions?scope=grand": HOST,
    f"POST {C}/submissions": MEMBERS,
    f"GET {C}/matrix/{{part}}": MEMBERS,
    f"POST {C}/batches": MEMBERS,
    f"POST {C}/dry-runs": MEMBERS,
    f"GET {C}/stacks": MEMBERS,
    f"GET {C}/stacks?scope=grand": HOST,
    f"POST {C}/stacks": MEMBERS,
    f"GET {C}/stack": MEMBERS,
    f"GET {C}/stack?scope=grand": HOST,
    f"GET {C}/grand/submission.csv": HOST,
    f"GET {C}/leaderboard": MEMBERS,
    f"GET {C}/leaderboard.csv": MEMBERS,
    f"GET {C}/leaderboards": MEMBERS,
    f"GET {C}/entries": MEMBERS,
    f"PUT {C}/entries/final": OWNERS,
    f"GET {C}/catalogue": MEMBERS,
    f"POST {C}/starters": MEMBERS,
    f"GET {S}": BLUE_AND_HOST,
    f"PATCH {S}": BLUE,
    f"DELETE {S}": BLUE,
    **{f"POST {S}/{action}": BLUE for action in ("withdraw", "restore", "reread", "split")},
    f"POST {S}/review": OWNER,
    f"POST {S}/cancel": BLUE_AND_HOST,
    **{f"GET {S}/{part}": BLUE_AND_HOST for part in ("files/{part}", "training", "model")},
    "GET /batches/{batch_id}": BLUE_AND_HOST,
    "GET /dry-runs/{trial_id}": AUTHOR,
    f"GET {K}": BLUE_AND_HOST,
    **{f"GET {K}/{name}": BLUE_AND_HOST for name in ("submission.csv", "oof.csv", "weights.csv", "model")},
    **{f"GET {K}/{name}": BLUE_AND_HOST for name in ("probabilities.csv", "oof_probabilities.csv")},
    "GET /stacks/{grand_stack_id}": HOST,
    "GET /stacks/{grand_stack_id}/submission.csv": HOST,
    f"POST {K}/entry": BLUE,
    f"POST {K}/predictions": BLUE_AND_HOST,
    f"POST {K}/boundaries": BLUE_AND_HOST,
    "GET /predictions/{prediction_id}": BLUE_AND_HOST,
    "GET /predictions/{prediction_id}/predictions.csv": BLUE_AND_HOST,
    "POST /predictions/{prediction_id}/cancel": BLUE_AND_HOST,
    "POST /boundaries/{boundary_id}/cancel": BLUE_AND_HOST,
    "GET /boundaries/{boundary_id}": BLUE_AND_HOST,
    "GET /boundaries/{boundary_id}/boundary.png": BLUE_AND_HOST,
}

# Pages, by name. GET and POST are both tried; one that a page does not take must answer 405 or the login page.
# A pair gives those who may GET, then those who may POST.
PAGES = {
    **dict.fromkeys(("healthz", "readyz", "join"), ANYONE),
    **dict.fromkeys(("metrics", "jobs", "job_retry", "job_cancel", "join_competition"), NOBODY),
    **dict.fromkeys(("home", "account", "change_contact", "delete_account"), SIGNED_IN),
    **dict.fromkeys(("competition_new", "competition_preview"), SIGNED_IN),
    **dict.fromkeys(("revoke_token", "dry_run"), AUTHOR),
    **dict.fromkeys(("settings", "close_now", "release_grand_stack", "delete_competition", "audit"), HOST),
    "reopen_workspace": HOST,
    **dict.fromkeys(("disqualify_team", "reinstate_team", "remove_member", "allow_back"), HOST),
    **dict.fromkeys(("competition", "leaderboard", "submissions", "stacks", "stack_refit"), MEMBERS),
    **dict.fromkeys(("upload", "train", "train_starters", "leave_team"), MEMBERS),
    **dict.fromkeys(("team", "entries"), (MEMBERS, OWNERS)),
    "teams": (MEMBERS, HOST),
    **dict.fromkeys(("rename_team", "offer_merge"), OWNERS),
    **dict.fromkeys(("make_owner", "revoke_invitation", "accept_merge", "submission_review"), OWNER),
    "decline_merge": {"owner", "rival"},
    **dict.fromkeys(
        ("submission", "batch", "stack", "stack_compare", "stack_predict", "stack_boundary"), BLUE_AND_HOST
    ),
    **{f"submission_{action}": BLUE for action in ("describe", "reread", "split", "withdraw", "restore", "remove")},
    "submissions_clear": MEMBERS,
    **dict.fromkeys(("submission_cancel", "prediction_cancel", "boundary_cancel"), BLUE_AND_HOST),
    "stack_enter": BLUE,
}
