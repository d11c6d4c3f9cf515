"""The lab's OpenStack: launchers, fixtures and stand-in back ends."""
