"""Driving a real HOL Light."""
