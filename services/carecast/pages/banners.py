"""What every page says at the top: that the data are synthetic, or that something is amiss."""

from typing import Any

from carecast_store import deployments, ledger, status
from carecast_store.principals import Principal
from carecast_workers.service import Service


class Banners:
    def __init__(self, service: Service) -> None:
        self._database = service.database
        # To find that no patient is synthetic takes a scan, so it is redone only as they change.
        self._patients, self.synthetic = -1, False

    def read(self, who: Principal | None) -> dict[str, Any]:
        with self._database.read() as connection:
            patients = status.record_counts(connection)["patients"]
            if patients != self._patients:
                self.synthetic, self._patients = status.is_synthetic(connection), patients
            live = deployments.live(connection) if who else []
            for_admin = who is not None and who.is_admin
            return {
                "synthetic": self.synthetic,
                "synthetic_model": any(deployment.synthetic for deployment in live),
                "fallbacks": [each for each in live if each.notice and for_admin],
                "dead_jobs": ledger.counts(connection)["dead"] if for_admin else 0,
            }
