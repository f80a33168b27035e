"""A filter written against Nova's own classes, for timing the adapter."""

from nova.scheduler import filters


class NotTooBusyFilter(filters.BaseHostFilter):
    def host_passes(self, host_state, spec_obj):
        return host_state.num_instances < 200 and host_state.free_ram_mb >= spec_obj.memory_mb
