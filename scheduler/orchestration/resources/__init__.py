"""The built-in resource types. They are found through entry points, like anyone's."""
