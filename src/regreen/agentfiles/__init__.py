"""Agents as code: the YAML files in `.regreen/agents/`."""
