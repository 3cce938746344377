from django.urls import path

from foldstack_platform.leaderboards import views

urlpatterns = [
    path("c/<slug:slug>/leaderboard/", views.leaderboard, name="leaderboard"),
    path("c/<slug:slug>/entries/", views.team_entries, name="entries"),
    path("stacks/<int:stack_id>/enter/", views.enter_stack, name="stack_enter"),
]
