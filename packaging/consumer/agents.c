// Prints the name of each HSA agent.
#include <hsa/hsa.h>
#include <stdio.h>

static hsa_status_t print_name(hsa_agent_t agent, void *unused) {
  char name[64];
  hsa_status_t status = hsa_agent_get_info(agent, HSA_AGENT_INFO_NAME, name);
  if (status == HSA_STATUS_SUCCESS) puts(name);
  return status;
}

int main(void) { return hsa_init() || hsa_iterate_agents(print_name, NULL) || hsa_shut_down(); }
