from django.urls import path

from foldstack_platform.training import views

urlpatterns = [
    path("c/<slug:slug>/train/", views.train, name="train"),
    path("c/<slug:slug>/train/starters/", views.train_starters, name="train_starters"),
    path("submissions/<int:submission_id>/cancel/", views.cancel_training, name="submission_cancel"),
    path("stacks/<int:stack_id>/predict/", views.stack_predict, name="stack_predict"),
    path("stacks/<int:stack_id>/boundary/", views.stack_boundary, name="stack_boundary"),
    path("predictions/<int:prediction_id>/cancel/", views.cancel_prediction, name="prediction_cancel"),
    path("boundaries/<int:boundary_id>/cancel/", views.cancel_boundary, name="boundary_cancel"),
]
