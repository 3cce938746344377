from django.urls import path

from foldstack_platform.competitions.views import creating, home, hosting, overview

urlpatterns = [
    path("", home.home, name="home"),
    path("new/", creating.new_competition, name="competition_new"),
    path("new/preview/", creating.preview, name="competition_preview"),
    path("c/<slug:slug>/", overview.overview, name="competition"),
    path("c/<slug:slug>/settings/", hosting.settings, name="settings"),
    path("c/<slug:slug>/close/", hosting.close_now, name="close_now"),
    path("c/<slug:slug>/reopen/", hosting.reopen_workspace, name="reopen_workspace"),
    path("c/<slug:slug>/release/", hosting.release_grand_stack, name="release_grand_stack"),
    path("c/<slug:slug>/delete/", hosting.delete_competition, name="delete_competition"),
    path("c/<slug:slug>/audit/", hosting.audit_log, name="audit"),
]
