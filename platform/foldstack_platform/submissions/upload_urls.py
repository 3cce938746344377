from django.urls import path

from foldstack_platform.submissions import upload_views

urlpatterns = [
    path("c/<slug:slug>/upload/", upload_views.upload, name="upload"),
    path("batches/<int:batch_id>/", upload_views.batch, name="batch"),
    path("dry-runs/<int:trial_id>/", upload_views.dry_run, name="dry_run"),
]
