import subprocess
from typing import Any

from cinder.volume import driver

from cloud.paths import VOLUMES


def copy(source: Any, target: Any) -> None:
    if (VOLUMES / source.id).exists():
        subprocess.check_call(["cp", "--sparse=always", VOLUMES / source.id, VOLUMES / target.id])


class Storage(driver.VolumeDriver):
    """A volume holds no data until the hypervisor attaches it, and makes or grows its file."""

    def nothing(self, *args: Any, **kwargs: Any) -> None:
        return None

    check_for_setup_error = create_volume = extend_volume = nothing
    create_export = ensure_export = remove_export = terminate_connection = nothing

    def create_snapshot(self, snapshot: Any) -> None:
        copy(snapshot.volume, snapshot)

    def create_volume_from_snapshot(self, volume: Any, snapshot: Any) -> None:
        copy(snapshot, volume)

    def create_cloned_volume(self, volume: Any, source: Any) -> None:
        copy(source, volume)

    def delete_volume(self, volume: Any) -> None:
        (VOLUMES / volume.id).unlink(missing_ok=True)

    delete_snapshot = delete_volume

    def clone_image(self, *args: Any, **kwargs: Any) -> tuple[None, bool]:
        return None, True

    def initialize_connection(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {"driver_volume_type": "fake", "data": {}}

    def get_volume_stats(self, refresh: bool = False) -> dict[str, Any]:
        return {
            "volume_backend_name": "lab",
            "vendor_name": "lab",
            "driver_version": "1",
            "storage_protocol": "fake",
            "reserved_percentage": 0,
            "online_extend_support": True,
            "total_capacity_gb": 10**7,
            "free_capacity_gb": 10**7,
        }
