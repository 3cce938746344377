from django.urls import path

from foldstack_platform.submissions import views

urlpatterns = [
    path("c/<slug:slug>/submissions/", views.submission_list, name="submissions"),
    path("c/<slug:slug>/submissions/clear/", views.clear, name="submissions_clear"),
    path("submissions/<int:submission_id>/", views.submission_page, name="submission"),
    path("submissions/<int:submission_id>/describe/", views.describe, name="submission_describe"),
    path("submissions/<int:submission_id>/reread/", views.reread, name="submission_reread"),
    path("submissions/<int:submission_id>/split/", views.split, name="submission_split"),
    path("submissions/<int:submission_id>/review/", views.rule, name="submission_review"),
    path("submissions/<int:submission_id>/withdraw/", views.withdraw, name="submission_withdraw"),
    path("submissions/<int:submission_id>/restore/", views.restore, name="submission_restore"),
    path("submissions/<int:submission_id>/remove/", views.remove, name="submission_remove"),
]
