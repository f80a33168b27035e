"""The templates of Alibaba Cloud's Resource Orchestration Service."""

from scheduler.orchestration.dialects.ros.sections import parse_document

__all__ = ["parse_document"]
