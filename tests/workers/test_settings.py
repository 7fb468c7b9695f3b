import ssl

import pytest
from pydantic import ValidationError

from carecast_workers.broker import celery_app
from carecast_workers.failures import describe
from carecast_workers.settings import Settings


@pytest.mark.parametrize(
    "name, address",
    [
        ("redis_url", "queue:6379"),
        ("redis_url", "redis://:hunter2/x@queue:6379/0"),
        ("public_url", "carecast.trust.test"),
        ("webhook_url", "trust.test/hunter2"),
        ("smtp_url", "mail:25"),
    ],
)
def test_half_an_address_is_refused_by_name(name, address):
    with pytest.raises(ValidationError) as raised:
        Settings(**{name: address})
    message = describe(raised.value)
    assert message.startswith(f"CARECAST_{name.upper()}: must be an address")
    assert "hunter2" not in message


def test_the_certificate_of_redis_is_checked():
    connection = celery_app("rediss://127.0.0.1/0").connection()
    assert connection.ssl == {"ssl_cert_reqs": ssl.CERT_REQUIRED}
