from django.urls import path

from foldstack_platform.stacks import views

urlpatterns = [
    path("c/<slug:slug>/stack/", views.current_stack, name="stacks"),
    path("c/<slug:slug>/stack/refit/", views.refit, name="stack_refit"),
    path("stacks/<int:stack_id>/", views.stack, name="stack"),
    path("stacks/<int:stack_id>/compare/<int:other_id>/", views.compare, name="stack_compare"),
]
