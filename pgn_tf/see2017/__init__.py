"""The model of See, Liu and Manning (2017): its preset, its vocabulary file and its checkpoints."""
