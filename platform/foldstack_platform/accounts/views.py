from typing import Any

from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from foldstack_platform.accounts import tokens, users
from foldstack_platform.accounts.forms import ContactForm, DeleteAccountForm, TokenForm
from foldstack_platform.pages.forms import posted, refusals_into, status_for
from foldstack_platform.pages.helpers import PageRequest, site_url


def _account_page(request: PageRequest, status: int = 200, **context: Any) -> HttpResponse:
    user = request.user
    defaults = {
        "tokens": user.tokens.all(),
        "token_form": TokenForm(),
        "contact_form": ContactForm(initial={"email": user.email, "wants_digest": user.wants_digest}),
    }
    return render(request, "accounts/account.html", defaults | context, status=status)


@login_required
@never_cache
def account(request: PageRequest) -> HttpResponse:
    """A new token is shown in the answer to its POST: a redirect would have to store the secret somewhere."""
    form = TokenForm(posted(request))
    if form.is_valid():
        with refusals_into(form):
            _, secret = tokens.create_token(actor=request.user, name=form.cleaned_data["name"])
            exports = f"export FOLDSTACK_URL={site_url(request)}\nexport FOLDSTACK_TOKEN={secret}"
            return _account_page(request, secret=secret, exports=exports)
    return _account_page(request, status_for(form), token_form=form)


@login_required
def change_contact(request: PageRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect("account")
    form = ContactForm(request.POST)
    if form.is_valid():
        with refusals_into(form):
            users.change_contact(actor=request.user, **form.cleaned_data)
            messages.success(request, "Your email settings are saved.")
            return redirect("account")
    return _account_page(request, status_for(form), contact_form=form)


@login_required
@require_POST
def revoke_token(request: PageRequest, token_id: int) -> HttpResponse:
    tokens.revoke_token(actor=request.user, token_id=token_id)
    messages.success(request, "The token is revoked.")
    return redirect("account")


@login_required
def delete_account(request: PageRequest) -> HttpResponse:
    form = DeleteAccountForm(request.user, posted(request))
    if form.is_valid():
        with refusals_into(form):
            users.delete_account(actor=request.user)
            logout(request)
            messages.success(request, "Your account is deleted.")
            return redirect("account_login")
    return render(request, "accounts/delete.html", {"form": form}, status=status_for(form))
