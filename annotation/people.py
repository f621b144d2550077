"""Accounts, their roles, and signing in. Passwords and sign-in tokens are stored only as hashes."""

import getpass
import re
import secrets
import threading
import time
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from annotation import host
from recover import InputError
from recover.pairs import digest
from storage.database import Database
from storage.tables import Account, SignIn, now

ROLES = ANNOTATOR, REVIEWER, ADMIN = "annotator", "reviewer", "admin"
SIGN_IN_LASTS = timedelta(days=30)
_PASSWORD_LENGTHS = range(8, 201)
_FREE_TRIES, _PAUSE_SECONDS = 5, 30

_hasher = PasswordHasher()
# A hash takes 64 MB, so they take turns.
_hashing = threading.Lock()
_failures: dict[str, tuple[int, float]] = {}


@dataclass(frozen=True)
class Person:
    name: str
    role: str

    def may(self, role: str) -> bool:
        """Each role may do all that the ones before it may."""
        return ROLES.index(self.role) >= ROLES.index(role)


def owner() -> Person:
    """Whoever runs a command, or uses the page while there are no accounts."""
    try:
        return Person(getpass.getuser(), ADMIN)
    except (KeyError, OSError):  # A container may run under a user id that has no name.
        return Person("owner", ADMIN)


def everyone(database: Database) -> list[Person]:
    with database.read() as session:
        return [Person(*row) for row in session.execute(select(Account.name, Account.role).order_by(Account.name))]


def _account(session: Session, name: str) -> Account | None:
    wanted = name.strip().casefold()
    return next((one for one in session.scalars(select(Account)) if one.name.casefold() == wanted), None)


def _existing(session: Session, name: str) -> Account:
    if not (account := _account(session, name)):
        raise InputError(f"There is no account {name!r}.")
    return account


def _checked_role(role: str) -> str:
    if role not in ROLES:
        raise InputError(f"There is no role {role!r}. Choose from: {', '.join(ROLES)}.")
    return role


def _hashed(password: str) -> str:
    if len(password) not in _PASSWORD_LENGTHS:
        raise InputError(f"A password needs {_PASSWORD_LENGTHS[0]} to {_PASSWORD_LENGTHS[-1]} characters.")
    with _hashing:
        return _hasher.hash(password.encode(errors="replace"))


def keep_an_admin(session: Session) -> None:
    roles = set(session.scalars(select(Account.role)))
    if roles and ADMIN not in roles and not host.configured_admins():
        raise InputError("The team needs an admin. Make an admin's account first.")


def add(database: Database, name: str, role: str, password: str | None) -> None:
    """With no password, the name is a Hugging Face user's, who signs in on a Space."""
    name = name.strip()
    if not re.fullmatch(r"\w[\w .@'-]{0,59}", name):
        raise InputError("A name has 1 to 60 letters, digits, spaces or any of . @ ' - and starts with a letter.")
    account = Account(name=name, role=_checked_role(role), password_hash="" if password is None else _hashed(password))
    with database.write() as session:
        if _account(session, name):
            raise InputError(f"There is an account {name!r} already.")
        session.add(account)
        keep_an_admin(session)


def set_role(database: Database, name: str, role: str) -> None:
    with database.write() as session:
        _existing(session, name).role = _checked_role(role)
        keep_an_admin(session)


def set_password(database: Database, name: str, password: str) -> None:
    """Signs the person out everywhere."""
    hashed = _hashed(password)
    with database.write() as session:
        account = _existing(session, name)
        account.password_hash = hashed
        session.execute(delete(SignIn).filter_by(name=account.name))


def remove(database: Database, name: str) -> None:
    """Their answers stay."""
    with database.write() as session:
        account = _existing(session, name)
        session.execute(delete(SignIn).filter_by(name=account.name))
        session.delete(account)
        keep_an_admin(session)


@cache
def _decoy() -> str:
    """Checked for an unknown name, so that the time taken does not tell which names exist."""
    return _hasher.hash(secrets.token_bytes())


def sign_in(database: Database, name: str, password: str) -> str:
    """Return the token that proves it from now on."""
    with database.read() as session:
        account = found if (found := _account(session, name)) and found.password_hash else None
    with _hashing:
        known = account.name if account else ""
        tries, last = _failures.get(known, (0, 0.0))
        if tries >= _FREE_TRIES and time.monotonic() - last < _PAUSE_SECONDS:
            raise InputError(f"Too many wrong passwords. Try again in {_PAUSE_SECONDS} seconds.")
        try:
            _hasher.verify(account.password_hash if account else _decoy(), password.encode(errors="replace"))
        except VerificationError:
            _failures[known] = (tries + 1, time.monotonic())
            raise InputError("The name or the password is wrong.") from None
        _failures.pop(known, None)
    token = secrets.token_urlsafe()
    with database.write(lasting=False) as session:
        session.execute(delete(SignIn).where(SignIn.expires_at < now()))
        session.add(SignIn(token_hash=digest(token), name=known, expires_at=now() + SIGN_IN_LASTS))
    return token


def sign_out(database: Database, token: str) -> None:
    with database.write(lasting=not database.saving_is_off) as session:
        session.execute(delete(SignIn).filter_by(token_hash=digest(token)))


def identify(database: Database, token: str | None, is_local: bool) -> Person | None:
    """None is a visitor."""
    with database.read() as session:
        if token:
            query = select(Account.name, Account.role).join(SignIn)
            found = session.execute(query.where(SignIn.token_hash == digest(token), SignIn.expires_at > now())).first()
            if found:
                return Person(*found)
        return owner() if is_local and not _has_passwords(session) else None


def _has_passwords(session: Session) -> bool:
    return bool(session.scalar(select(Account.name).where(Account.password_hash != "").limit(1)))


def has_passwords(database: Database) -> bool:
    with database.read() as session:
        return _has_passwords(session)


def identify_hub_user(database: Database, name: str) -> Person | None:
    """An account with a password was made elsewhere, and the Hugging Face user of its name may be a stranger."""
    if name.casefold() in host.configured_admins():
        return Person(name, ADMIN)
    with database.read() as session:
        account = _account(session, name)
    return Person(account.name, account.role) if account and not account.password_hash else None
