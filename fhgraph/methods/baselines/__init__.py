"""The methods that FHGraph is compared with. Each file names its source and our deviations.

All of them choose their epoch and threshold on validation threads, which several of the official
scripts do on the test set. Those that read posts' vectors get the same frozen encoder's.
"""
