"""A connection to a Neo4j server, whose failures become messages that hold no password."""

import logging
import os
import re
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from edgewise.errors import EdgewiseError

if TYPE_CHECKING:
    from neo4j import Driver, ManagedTransaction, Session

T = TypeVar("T")

_URI = re.compile(r"(bolt|neo4j)(\+s|\+ssc)?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:(?P<port>\d{1,5}))?/?")
_SECONDS_TO_CONNECT, _SECONDS_OF_RETRIES = 10, 20

# The entry in a unique index stays locked until the transaction ends, though the node is gone at once.
_TAKE_TURN = "CREATE (lock:EdgewiseLock {key: 0}) DELETE lock"
_CONSTRAINTS = {"edgewise_lock": ("EdgewiseLock", "key"), "edgewise_entity": ("Entity", "id")}


class ServerError(EdgewiseError):
    """The server cannot be reached, or refused."""

    code = ""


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

    @cached_property
    def _driver(self) -> "Driver":
        from neo4j import GraphDatabase

        logging.getLogger("neo4j").addHandler(logging.NullHandler())  # or each retry would be printed
        password = os.environ.get("NEO4J_PASSWORD")
        driver = GraphDatabase.driver(
            self.uri,
            auth=(os.environ.get("NEO4J_USERNAME") or "neo4j", password) if password else None,
            connection_timeout=_SECONDS_TO_CONNECT,
            max_transaction_retry_time=_SECONDS_OF_RETRIES,
            initial_retry_delay=0.05,
            telemetry_disabled=True,
            notifications_disabled_classifications=["DEPRECATION", "GENERIC", "HINT", "PERFORMANCE", "SCHEMA"],
        )
        try:
            driver.verify_connectivity()  # at once, where a transaction would try again and again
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
            refusal.code = error.code or ""
            raise refusal from None
        except (DriverError, OSError, ValueError) as error:
            if isinstance(error, ValueError) and "resolve" not in str(error):
                raise
            reason = (str(error).splitlines() or [type(error).__name__])[0].rstrip(".:")
            raise ServerError(
                f"Neo4j at {self.uri} does not answer ({reason}). Check the address, and that the server runs."
            ) from None

    def write(self, work: "Callable[[ManagedTransaction], T]") -> T:
        """Run a transaction, again if it meets a deadlock or a short outage."""
        with self.session() as session:
            return session.execute_write(work)

    def in_turn(self, work: "Callable[[ManagedTransaction], T]") -> T:
        """Like `write`, while no other edgewise client has its turn. `prepare` comes first."""

        def locked(transaction: "ManagedTransaction") -> T:
            transaction.run(_TAKE_TURN).consume()
            return work(transaction)

        return self.write(locked)

    def prepare(self) -> None:
        for name, (label, key) in _CONSTRAINTS.items():
            statement = f"CREATE CONSTRAINT {name} IF NOT EXISTS FOR (n:{label}) REQUIRE n.{key} IS UNIQUE"
            try:
                self.write(lambda transaction: transaction.run(statement).consume())  # noqa: B023
            except ServerError as error:
                if error.code.endswith(("EquivalentSchemaRuleAlreadyExists", "ConstraintAlreadyExists")):
                    continue  # another client was quicker
                if ".Schema." in error.code:
                    raise ServerError(
                        f"{error}\nedgewise needs a uniqueness constraint on {label}.{key}. Remove what is in its "
                        "way, or use another database."
                    ) from None
                raise
