from octavia.api.drivers.amphora_driver.v2 import driver
from octavia_lib.api.drivers import data_models, exceptions


def require(allowed: bool, what: str) -> None:
    if not allowed:
        text = f"the ovn provider has no support for {what}"
        raise exceptions.UnsupportedOptionError(user_fault_string=text, operator_fault_string=text)


class OvnLookalike(driver.AmphoraProviderDriver):
    """Octavia's amphora provider, held to OVN's best-known limits."""

    def _validate_pool_algorithm(self, pool: data_models.Pool) -> None:
        require(pool.lb_algorithm == "SOURCE_IP_PORT", pool.lb_algorithm)

    def _validate_listener_protocol(self, listener: data_models.Listener) -> None:
        require(listener.protocol in ("TCP", "UDP", "SCTP"), listener.protocol)
        require(not listener.allowed_cidrs, "allowed_cidrs")
