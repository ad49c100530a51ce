# Times a whole curve with e1071. Arguments: data file, rows, largest c, starts, m, output file.
# Writes the seconds, then the centres of the best start for each c, as binary doubles.
arguments <- commandArgs(trailingOnly = TRUE)
numbers <- as.numeric(arguments[2:5])
cells <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
X <- matrix(cells, nrow = numbers[1], byrow = TRUE)

best_centres <- function(count) {
  fits <- lapply(seq_len(numbers[3]), function(start) e1071::cmeans(X, count, m = numbers[4]))
  t(fits[[which.min(sapply(fits, `[[`, "withinerror"))]]$centers)
}

set.seed(0)
invisible(e1071::cmeans(X[1:50, ], 2))
seconds <- system.time(centres <- lapply(2:numbers[2], best_centres))[["elapsed"]]
writeBin(c(seconds, unlist(centres)), arguments[6])
