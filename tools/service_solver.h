/* A client's large matrices, solved by the service. What it cannot do is done here, on LAPACK. */
#pragma once

/* Makes it the solver in use. The path is as for client_connect(), and must last. */
void service_solver_use(const char *socket_path);
