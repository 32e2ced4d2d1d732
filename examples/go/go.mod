module alsolike.example/caller

go 1.19
