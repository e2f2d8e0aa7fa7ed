"""`recheck`: is it fixed, does this patch fix it, and is a revert safe?"""
