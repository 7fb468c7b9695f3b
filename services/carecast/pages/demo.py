"""What the demo needs so that every role finds something on every page."""

import io
from urllib.parse import urlsplit

from carecast.web.demo import demo_link
from carecast_store import tokens
from carecast_store.batches import Upload
from carecast_workers import loading
from carecast_workers.service import Service

# One row to take, for a patient who is in no study, and two to refuse.
_PATIENTS = b"""patient_id,birth_date,sex,imd_quintile,synthetic
SYN-UPLOAD-1,1984-05-17,female,2,true
SYN-UPLOAD-2,31/02/1990,male,4,true
SYN-UPLOAD-3,1975-11-02,male,9,true
"""


def prepare(service: Service) -> str:
    """Make a user for each role, a batch and a token. Gives the path that signs in."""
    link = urlsplit(demo_link(service))
    files = [Upload("patients.csv", io.BytesIO(_PATIENTS))]
    loading.submit(service, files, "demo-submitter", idempotency_key="demo")
    with service.database.write() as connection:
        # Its secret is thrown away.
        tokens.create(connection, "submitter", by="demo-admin", name="example feed")
    return f"{link.path}?{link.query}"
