"""A connection to a Neo4j server, whose failures become messages that hold no password."""

import logging
import os
import random
import re
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from edgewise.errors import EdgewiseError

if TYPE_CHECKING:
    from neo4j import Driver, Session, Transaction

T = TypeVar("T")

_URI = re.compile(r"(bolt|neo4j)(\+s|\+ssc)?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:(?P<port>\d{1,5}))?/?")
_SECONDS_TO_CONNECT, _SECONDS_OF_RETRIES = 10, 20
# This constraint is on a label of our own, so it makes no one else's write fail.
_LOCK = "CREATE CONSTRAINT edgewise_lock IF NOT EXISTS FOR (n:EdgewiseLock) REQUIRE n.key IS UNIQUE"


class ServerError(EdgewiseError):
    """The server cannot be reached, or refused."""

    code = ""
    passing = False
    """Whether another try may succeed, as after a deadlock or a short outage."""

    @property
    def too_large(self) -> bool:
        """Whether the transaction needed more memory than the server gives to one."""
        return "Memory" in self.code


class Connection:
    def __init__(self, uri: str) -> None:
        found = _URI.fullmatch(uri)
        if not found or int(found["port"] or 0) > 65535:
            # The address is not repeated, since a password may be in it.
            raise EdgewiseError(
                "--neo4j takes an address such as bolt://localhost:7687 or neo4j+s://HOST, and nothing more. "
                "The user and password go in NEO4J_USERNAME and NEO4J_PASSWORD."
            )
        self.uri = uri
        self._part_sizes: dict[str, int] = {}

    @cached_property
    def _driver(self) -> "Driver":
        from neo4j import GraphDatabase

        logging.getLogger("neo4j").addHandler(logging.NullHandler())  # Or its failures would be printed twice.
        password = os.environ.get("NEO4J_PASSWORD")
        driver = GraphDatabase.driver(
            self.uri,
            auth=(os.environ.get("NEO4J_USERNAME") or "neo4j", password) if password else None,
            connection_timeout=_SECONDS_TO_CONNECT,
            telemetry_disabled=True,
            notifications_disabled_classifications=["DEPRECATION", "GENERIC", "HINT", "PERFORMANCE", "SCHEMA"],
        )
        try:
            driver.verify_connectivity()  # At once, where a transaction would try again and again.
        except BaseException:
            driver.close()
            raise
        weakref.finalize(self, driver.close)
        return driver

    @contextmanager
    def session(self, access: str = "WRITE", **options: Any) -> Iterator["Session"]:
        from neo4j.exceptions import AuthError, DriverError, Neo4jError

        options = {"notifications_min_severity": "OFF", "database": os.environ.get("NEO4J_DATABASE") or None} | options
        try:
            with self._driver.session(default_access_mode=access, **options) as session:
                yield session
        except AuthError:
            self.__dict__.pop("_driver", None)
            raise ServerError(
                f"Neo4j at {self.uri} refused the user or password. Set NEO4J_USERNAME and NEO4J_PASSWORD."
            ) from None
        except Neo4jError as error:
            refusal = ServerError(f"Neo4j at {self.uri} refused: {error.message}")
            refusal.code, refusal.passing = error.code or "", error.is_retryable()
            raise refusal from None
        except (DriverError, OSError, ValueError) as error:
            if isinstance(error, ValueError) and "resolve" not in str(error):
                raise
            failure = ServerError(self._unreachable(error))
            failure.passing = "_driver" in vars(self) and isinstance(error, DriverError) and error.is_retryable()
            raise failure from None

    def _unreachable(self, error: BaseException) -> str:
        import ssl

        causes = [error]
        for cause in causes:  # The list grows as causes are found.
            causes += [one for one in (cause.__cause__, *getattr(cause, "exceptions", ())) if one and one not in causes]
            if isinstance(cause, ssl.SSLCertVerificationError):
                return (
                    f"Neo4j at {self.uri} answers, but its certificate is not trusted ({cause.verify_message}). Name "
                    "its authority's certificate in SSL_CERT_FILE, or accept any certificate with +ssc in place of +s."
                )
        if any(isinstance(cause, ssl.SSLError) for cause in causes):
            return f"{self.uri} answers, but not with TLS. If the server has no certificate, use bolt:// or neo4j://."
        reason = (str(error).splitlines() or [type(error).__name__])[0].rstrip(".:")
        return f"Neo4j at {self.uri} does not answer ({reason}). Check the address, and that the server runs."

    def transact(self, work: "Callable[[Transaction], T]", access: str = "WRITE") -> T:
        """Run a transaction, again if it meets a deadlock or a short outage."""
        deadline, delay = time.monotonic() + _SECONDS_OF_RETRIES, 0.05
        while True:
            try:
                with self.session(access) as session, session.begin_transaction() as transaction:
                    return work(transaction)
            except ServerError as error:
                if error.too_large or not error.passing or time.monotonic() > deadline:
                    raise
            time.sleep(delay * random.uniform(0.5, 1.5))
            delay *= 2

    def in_turn(self, work: "Callable[[Transaction], T]") -> T:
        """Run a transaction while no other edgewise client has its turn."""

        def if_locked(transaction: "Transaction") -> list[T]:
            # The entry in a unique index stays locked until the transaction ends, though the node is gone at once.
            transaction.run("CREATE (lock:EdgewiseLock {key: 0}) DELETE lock").consume()
            is_locked = transaction.run("SHOW CONSTRAINTS YIELD name WHERE name = 'edgewise_lock'").value()
            return [work(transaction)] if is_locked else []

        while not (done := self.transact(if_locked)):
            self.change_schema(_LOCK)  # No client has made the constraint yet, or the last run has taken it along.
        return done[0]

    def change_schema(self, statement: str) -> None:
        try:
            self.transact(lambda transaction: transaction.run(statement).consume())
        except ServerError as error:
            if not error.code.endswith(("AlreadyExists", "DropFailed")):  # Another client was quicker.
                raise

    def rows(self, cypher: str, **values: Any) -> list[list[Any]]:
        """The answer to a statement that only reads."""
        return self.transact(lambda transaction: transaction.run(cypher, values).values(), "READ")

    def in_parts(self, purpose: str, items: Any, most: int, work: Callable[[Any], T]) -> list[T]:
        """Work on `most` items at a time. Once that is too many for the server's memory, this purpose gets fewer."""
        results, start = [], 0
        while start < len(items):
            part = items[start : start + self._part_sizes.get(purpose, most)]
            try:
                results.append(work(part))
                start += len(part)
            except ServerError as error:
                if not error.too_large or len(part) == 1:
                    raise
                self._part_sizes[purpose] = len(part) // 2
        return results
