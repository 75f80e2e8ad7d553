"""Explain: why not that action?"""
