space:
  # The penalty over the kernel's total variance: from interpolation to almost the mean.
  strength: {low: 1.0e-9, high: 100, log: true, points: 34}
