"""What a trust's feed does: send a batch until it is acknowledged, then follow it."""

import httpx2

from carecast_store import tokens
from tests.support import eventually


def client_for(service, url, role="admin", teams=()):
    with service.database.write() as connection:
        token = tokens.create(connection, role, teams, by="test")
    headers = {"Authorization": f"Bearer {token}"}
    return httpx2.Client(base_url=url, headers=headers, timeout=120, trust_env=False)


def insist(request):
    """The answer, once the API is there and has its database."""

    def answer():
        try:
            response = request()
        except httpx2.TransportError:
            return None
        if response.status_code in (429, 503):
            return None
        return response.raise_for_status().json()

    return eventually(answer)


def post(client, key=None, **body):
    headers = {"Idempotency-Key": key} if key else {}
    return insist(lambda: client.post("/api/v1/batches", headers=headers, **body))["id"]


def finished(client, batch_id, seconds=300):
    def ended():
        batch = insist(lambda: client.get(f"/api/v1/batches/{batch_id}"))
        return batch if batch["state"] in ("done", "failed") else None

    return eventually(ended, seconds)
