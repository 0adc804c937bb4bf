"""A wheel carries the book as `companion/_book`. An editable install reads the checkout's instead."""

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BookHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if version != "editable":
            for name in ("_config.yml", "_toc.yml", "book"):
                build_data["force_include"][name] = f"companion/_book/{name}"
