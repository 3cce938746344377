from datetime import datetime

from django.db.models import QuerySet
from ninja import Router, Schema, Status
from ninja.pagination import paginate

from foldstack_platform.accounts import tokens
from foldstack_platform.accounts.models import ApiToken, User
from foldstack_platform.rest.auth import ApiRequest
from foldstack_platform.rest.schemas import Id, Input, answers

router = Router()


class UserOut(Schema):
    username: str
    email: str


class TokenIn(Input):
    name: str


class TokenOut(Schema):
    id: int
    name: str
    prefix: str
    created_at: datetime
    last_used_at: datetime | None


class NewTokenOut(TokenOut):
    token: str


@router.get("/me", response=answers(UserOut))
def get_me(request: ApiRequest) -> User:
    return request.auth


@router.get("/tokens", response=answers(list[TokenOut]))
@paginate
def list_tokens(request: ApiRequest) -> QuerySet[ApiToken]:
    return request.auth.tokens.all()


@router.post("/tokens", response=answers(NewTokenOut, 201))
def create_token(request: ApiRequest, body: TokenIn) -> Status:
    """The token itself is in this answer alone."""
    token, secret = tokens.create_token(actor=request.auth, name=body.name)
    return Status(201, {**TokenOut.from_orm(token).model_dump(), "token": secret})


@router.delete("/tokens/{token_id}", response=answers(None, 204))
def revoke_token(request: ApiRequest, token_id: Id) -> Status:
    tokens.revoke_token(actor=request.auth, token_id=token_id)
    return Status(204, None)
