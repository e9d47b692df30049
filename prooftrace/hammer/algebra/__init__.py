"""Polynomial arithmetic that suggests steps to HOL Light: certificates, bounds and fractions."""
