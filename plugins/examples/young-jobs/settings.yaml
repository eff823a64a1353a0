# A Job's pod is left to finish until it has run this long. After that it is evicted.
maxAgeMinutes: 60
