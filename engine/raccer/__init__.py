"""Ask a reinforcement-learning agent: why not that action?"""
