/* Host names to addresses, through the system's resolver, so /etc/hosts and NSS count. */
#pragma once

#include "policy/util/address.h"

#define ADDRESS_LIST_MAX 16

struct address_list {
    struct ip_address items[ADDRESS_LIST_MAX];
    size_t count;
};

bool address_list_has(const struct address_list *list, const struct ip_address *address);

/* May block, and may run on many threads at once. Gives at least one address, or an EAI_ code. */
typedef int lookup_function(const char *host, struct address_list *out);

int lookup_system(const char *host, struct address_list *out);

struct policy;

/* Gives the addresses that need no resolver: a literal, a dns_redirects entry, or localhost. */
bool lookup_known(const struct policy *policy, const struct endpoint *endpoint, struct address_list *out);
