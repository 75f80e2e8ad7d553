import raccer


def mean_return(world, agent, episodes):
    return sum(raccer.play(world, agent, seed).total for seed in range(episodes)) / episodes
